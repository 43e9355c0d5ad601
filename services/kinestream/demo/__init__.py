"""The `demo` command, which shows the whole product on drawn samples."""
