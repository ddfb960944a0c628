"""The training algorithms of the ensemble's members, with a package for each type of member."""
