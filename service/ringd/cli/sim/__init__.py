"""`ringd sim`: commands that create, steer and watch simulations."""
