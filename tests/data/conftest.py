import datetime
import types

import pytest

from cuvee.data.io.arff import dates as arff_dates
from cuvee.data.schema.date import date_type


class _FrozenDate(datetime.date):
    @classmethod
    def today(cls):
        return cls(2027, 1, 1)


@pytest.fixture(autouse=True)
def freeze_today(monkeypatch):
    """Fix the current date in the modules that infer the century of a two-digit year from it."""
    frozen_module = types.SimpleNamespace(**vars(datetime) | {"date": _FrozenDate})
    for module in (arff_dates, date_type):
        monkeypatch.setattr(module, "datetime", frozen_module)
