"""Many empty boxes in one launch: what the kernels that trace them and make their samples are given."""
