"""Scripts for developers, and the independent checks that they share with the tests."""
