"""First campaign files: the starter, and conversions of submit files, JDL and batch scripts."""
