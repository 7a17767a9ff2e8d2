
/* As at the top.
# */
#ifdef __cplusplus
}
#endif /*
*/

#endif
