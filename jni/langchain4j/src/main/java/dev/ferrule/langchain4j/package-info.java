/** LangChain4j's embedding and scoring models, over sessions on Hugging Face folders. */
@NullMarked
package dev.ferrule.langchain4j;

import org.jspecify.annotations.NullMarked;
