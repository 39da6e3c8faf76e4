"""Files: text, images, pickles, .npz and MAT-files, and the one guard on outputs."""
