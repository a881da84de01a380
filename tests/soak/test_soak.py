from tests.soak.run import Soak


def test_a_short_soak(cluster, processes):
    soak = Soak(cluster, processes, seed=1, changes=3000, disruptions=12, crashes=1, workspaces=50)
    assert soak.run() == {}
    assert soak.written() >= 3000
