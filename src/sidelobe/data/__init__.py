"""Images, data sets and the files that describe them."""
