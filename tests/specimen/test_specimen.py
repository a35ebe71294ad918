from crewroom.operations.registry import OPERATIONS
from tests.specimen.calls import EXAMPLES


def test_every_operation_has_a_row_in_the_access_matrix():
    assert EXAMPLES.keys() == OPERATIONS.keys(), "Add a row to tests/specimen/calls.txt."
