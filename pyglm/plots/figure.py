"""The figure that plots are drawn on. Importing this module imports matplotlib."""

from matplotlib import figure, pyplot


class Figure(figure.Figure):
    def _repr_mimebundle_(self, **options: object) -> None:
        """A notebook shows a cell's value and then every open figure, so close one that it shows.

        A closed figure can still be drawn on, shown and saved.
        """
        if "inline" in pyplot.get_backend():
            pyplot.close(self)
