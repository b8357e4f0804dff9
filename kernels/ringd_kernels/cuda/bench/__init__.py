"""The baselines that `ringd bench` holds the kernels against. No daemon uses any of this."""
