"""How receivers and sources depend on direction. It knows no solver, store or route."""
