"""The steps of `read_table`: a format gives a grid, whose columns are named, whose rows are sifted and cells typed."""
