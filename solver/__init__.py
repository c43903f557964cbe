"""Problems, networks and step sizes, and the engines that turn them into error curves."""
