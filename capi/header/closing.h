
/* These comment marks hide the closing brace from the same tools.
# */
#ifdef __cplusplus
}
#endif /*
*/

#endif
