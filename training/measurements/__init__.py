"""Areas, counts, densities and sizes of what people drew and models found."""
