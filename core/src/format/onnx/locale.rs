//! The locale of `StringNormalizer`, with which text models change the case of letters.
//!
//! ONNX Runtime refuses a model whose locale is not installed, and most containers lack its default, en_US.

use bytes::Bytes;

use super::Document;
use super::proto::{Attribute, Model, Node, text};
use crate::error::Result;
use crate::options::LogThreshold;
use crate::{log, sys};

/// It is part of the C library, but has the case of ASCII letters only.
const ASCII: &str = "C";

/// The locale that a node needs, if that is not installed.
fn missing_locale(node: &Node) -> Option<Bytes> {
    if node.op() != "StringNormalizer" {
        return None;
    }
    let locale =
        node.attribute("locale").and_then(|locale| locale.text.clone()).unwrap_or(sys::DEFAULT_LOCALE.into());
    (!sys::has_locale(&locale)).then_some(locale)
}

pub(super) fn is_missing(model: &Model) -> bool {
    model.all_nodes().into_iter().any(|node| missing_locale(node).is_some())
}

/// Gives each node whose locale is missing one that is installed.
pub(super) fn replace_missing(document: &mut Document, log_threshold: LogThreshold) -> Result<()> {
    let substitute =
        if sys::has_locale(sys::UNICODE_LOCALE.as_bytes()) { sys::UNICODE_LOCALE } else { ASCII };
    document.edit(|model| {
        model.each_node("StringNormalizer", &mut |node, editor| {
            let Some(wanted) = missing_locale(node).map(|name| text(&name)) else { return };
            // Only Turkish and Azerbaijani have case rules of their own.
            if substitute == ASCII || wanted.starts_with("tr_") || wanted.starts_with("az_") {
                let message = format!(
                    "the model's locale {wanted} is not installed, so {substitute} takes its place, and some \
                     letters may not change case as they should; install that locale"
                );
                log::warn(log_threshold, message);
            }
            editor.retain("attributes", node.attributes.iter().map(|attribute| attribute.name != "locale"));
            editor.push("attributes", &Attribute::string("locale", substitute));
        });
        Ok(())
    })
}

impl Attribute {
    fn string(name: &'static str, value: &'static str) -> Self {
        Self { name: name.into(), kind: 3, text: Some(value.into()), ..Self::default() }
    }
}
