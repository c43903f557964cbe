"""The statements of the paper, as printed and repaired, each with its evidence."""
