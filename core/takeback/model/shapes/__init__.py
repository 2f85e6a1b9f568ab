"""Between the documents that users have and the nodes that Takeback stores.

A component has two outward forms. Its *config* is nested, with each child in place and the id that
addresses it; ops, changes and archives use that. Its *document* is what the user wrote, which in a
flat shape lists the components side by side. In most shapes the two are the same.
"""

from takeback.model.entries import is_entry
from takeback.model.shapes.parsing import flatten, flatten_document
from takeback.model.shapes.rendering import shown_properties, to_config, to_document, to_outline
from takeback.model.shapes.shape import NAMED_SHAPES, NEO, Shape, shape_of, stored_shape

__all__ = [
    "NAMED_SHAPES",
    "NEO",
    "Shape",
    "flatten",
    "flatten_document",
    "is_entry",
    "shape_of",
    "shown_properties",
    "stored_shape",
    "to_config",
    "to_document",
    "to_outline",
]
