"""Settings go back in a kernel that no server manages."""

from tests.support.editor_kernel import wait_for_run


def test_undo_run_takes_back_settings_that_are_context_variables(kernel, client):
    def run_cell(code):
        wait_for_run(client, lambda: kernel.run(code))

    state = "np.get_printoptions()['precision'], decimal.getcontext().prec"
    run_cell("import decimal, numpy as np; np.set_printoptions(precision=2)")
    run_cell("np.set_printoptions(precision=4); decimal.getcontext().prec = 3")
    client.undo_run()
    assert kernel.evaluate(state) == "(2, 28)"
    client.undo()
    assert kernel.evaluate(state) == "(4, 3)"
