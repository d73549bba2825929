"""`matmul`: what is asked for, the routes that can do it, and the choice among them."""
