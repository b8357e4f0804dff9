"""The band above a live `hybrid` simulation's crossover: image sources and rays, convolved as the room runs."""
