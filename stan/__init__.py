"""Stan models, and the toolchain that compiles them."""
