/* Built twice, with -DNAME, for two libraries of the same size. */
void NAME(void) {}
