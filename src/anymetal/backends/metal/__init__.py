"""Apple GPUs, through PyObjC."""
