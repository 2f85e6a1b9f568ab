"""The tools' flows. `takeback.registry` declares them."""
