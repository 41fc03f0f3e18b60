"""Results for people to read. Import the module you need: each brings its own heavy library."""
