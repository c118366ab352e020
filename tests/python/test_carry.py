import pickle

import gingham
import numpy as np
import pytest

ROWS = np.random.default_rng(1).random((2, 40, 8), np.float32)


def decoder(batch="batch", past="past_length"):
    """Each output is the sum of all rows so far."""
    b = gingham.GraphBuilder()
    cache = b.input("past_key_values.0.key", "float32", [batch, past, 8])
    rows = b.input("rows", "float32", [batch, "length", 8])
    present = b.op("Concat", cache, rows, axis=1)
    return b.build({"present.0.key": present, "sum": b.op("ReduceSum", present, [1], keepdims=False)})


@pytest.mark.parametrize("device", ["opencl", "vulkan"])
@pytest.mark.parametrize("carry", ["auto", {"present.0.key": "past_key_values.0.key"}])
def test_a_carried_cache_grows_on_the_device(device, carry):
    session = gingham.Session(decoder(), device, carry=carry)
    assert [info.name for info in session.inputs + session.outputs] == ["rows", "sum"]
    session.run(ROWS[:, :3])
    for length in range(4, 41):
        before = session.device.memory()
        (total,) = session.run(rows=ROWS[:, length - 1 : length])
        after = session.device.memory()
        np.testing.assert_allclose(total, ROWS[:, :length].sum(1), rtol=1e-5)
        assert (after.uploaded - before.uploaded, after.downloaded - before.downloaded) == (64, 64)
    plan = session.prepare(ROWS[:, :1])
    assert (plan.compilations, [output.shape for output in plan.outputs]) == (2, [[2, 8]])

    session.profile(ROWS[:, :1])
    assert all(check.passed for check in session.verify(ROWS[:, :1]))
    with pytest.raises(gingham.Error):
        session.run(ROWS[:1, :1])
    np.testing.assert_allclose(session.run(0 * ROWS[:, :1])[0], ROWS.sum(1), rtol=1e-5)

    session.reset_states()
    np.testing.assert_allclose(session.run(ROWS[:1, :2])[0], ROWS[:1, :2].sum(1), rtol=1e-5)


@pytest.mark.parametrize("batch", [1, 3])
def test_a_free_size_with_no_name_may_be_the_batch(batch):
    b = gingham.GraphBuilder()
    x, state = b.input("x", "float32", [None, 8]), b.input("state", "float32", [2, None, 8])
    new = state + x
    session = gingham.Session(b.build({"y": new * 2, "stateN": new}), "opencl", carry="auto")
    for step in 1, 2, 3:
        np.testing.assert_allclose(session.run(ROWS[0, :batch])[0][1], 2 * step * ROWS[0, :batch], rtol=1e-6)


def test_a_copy_carries_too_and_a_saved_file_has_the_whole_model(tmp_path):
    session = gingham.Session(decoder(), "opencl", carry="auto")
    session.run(ROWS)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(session)).predict(ROWS, batch_size=1), ROWS.sum(1), rtol=1e-5)
    session.save(tmp_path / "decoder.gingham")
    assert len(gingham.Session(tmp_path / "decoder.gingham").inputs) == 2


@pytest.mark.parametrize(
    ("carry", "message"),
    [
        ({"past_key_values.0.key": "present.0.key"}, "no output 'past_key_values.0.key'; each pair is an output and"),
        ({"present.0.key": "rows", "sum": "rows"}, "two outputs are to become the input 'rows'"),
    ],
)
def test_bad_pairs_are_refused(carry, message):
    with pytest.raises(gingham.Error, match=message):
        gingham.Session(decoder(), carry=carry)


def test_inputs_come_in_a_dict_and_a_missing_one_is_named():
    session = gingham.Session(decoder(), "opencl")
    np.testing.assert_equal(session.run({"rows": ROWS[:, 1:], "past_key_values.0.key": ROWS[:, :1]})[0], ROWS)
    with pytest.raises(gingham.Error, match="input 'past_key_values.0.key' is missing"):
        session.run({"rows": ROWS})
