from tests.fleet.work.conftest import ada, office

__all__ = ["ada", "office"]
