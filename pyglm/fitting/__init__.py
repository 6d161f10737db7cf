"""One iteration over a source, with starts, step control, separation and Firth's penalty."""
