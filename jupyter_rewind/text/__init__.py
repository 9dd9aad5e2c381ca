"""Line diff, three-way merge and syntax checks of text."""
