"""Web pages, which load nothing and run no script, and the drawings in them."""
