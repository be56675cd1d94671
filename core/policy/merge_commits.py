"""What a merge commit does of its own accord, and a decider must therefore see."""

from collections.abc import Sequence, Set


def own_paths(differing: Sequence[Set[str]], changed: Sequence[Set[str]]) -> list[Set[str]]:
    """For each of the two parents, the paths to show as changed from it.

    `differing` is where the merge differs from each parent, and `changed` is what each parent
    changed since the two branched. Only a change that one side alone made, and that the merge takes
    as it is, goes unshown. A file that equals one parent's may still undo the other's work.
    """
    first, second = differing
    return [first & (second | changed[0]), (second - first) & changed[1]]
