"""The baselines that `ringd bench` compares the kernels with. The daemon does not use them."""
