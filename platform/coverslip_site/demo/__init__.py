"""The demo: example projects with synthetic slides, and reader studies with simulated readers."""
