"""Problems, each written once as SymPy losses, and what derives from them."""
