"""An open state: teaching, predicting, editing and undoing, with its head kept equal to its journal."""
