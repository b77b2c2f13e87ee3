import pytest

from tests.firmware_export.tools import CHIPS, need


@pytest.fixture(params=CHIPS)
def chip(request):
    need(request.param)
    return request.param


@pytest.fixture
def avr():
    need("atmega328p")
    return "atmega328p"
