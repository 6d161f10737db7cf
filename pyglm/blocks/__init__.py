"""A `Source` maps a function over `Block`s of rows and adds up the results."""
