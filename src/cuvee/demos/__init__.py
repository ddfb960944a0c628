"""The textbook networks and the wine studies, on the public interface."""
