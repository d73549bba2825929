"""MSL to LLVM IR and reflection. Private: use the names that `anymetal` exports."""
