"""Generated instances on which bounds are property-tested."""
