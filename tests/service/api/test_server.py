import logging

from oplt_service.api.server import announce
from tests.service.inprocess import serving


def test_the_first_line_gives_the_full_path_of_the_log(tmp_path, caplog):
    with serving(tmp_path) as running, caplog.at_level(logging.INFO, "oplt.server"):
        announce(running.replica, "the URL")
    assert f"the SQLite log at {running.replica.config.data_dir / 'log.sqlite'}," in caplog.text
