"""A controller that is told to see only some Machines, behind a webhook configuration that sends it all of them."""

import pytest

from tests.e2e.support.trouble import ends_well, fragile_site, pool

OURS = {"cluster.x-k8s.io/watch-filter": "ours"}


@pytest.mark.long
@pytest.mark.parametrize("option", ["--namespace={}", "--namespace-selector=placement=on", "--watch-filter=ours"])
def test_what_is_out_of_scope_is_not_held_and_boots_as_capv_has_it(new_site, replicas, option):
    inside, outside = fragile_site(new_site, {"placement": "on"}), fragile_site(new_site)
    replicas.start(option.format(inside.name)).ready()

    inside.apply(pool(2, labels=OURS))
    outside.apply(pool(2))

    ends_well(inside, 2)
    assert len(set(outside.booted(2).values())) == 1
    assert (outside.items("Placement"), outside.vcenter.rules()) == ([], [])
