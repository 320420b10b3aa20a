"""The method `cells`: a network that finds objects by their centres, and tells the type and the extent of each."""
