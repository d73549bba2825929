"""The one reader and printer of LLVM IR, and the model that every pass works on."""
