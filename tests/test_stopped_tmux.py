import os
import signal


def test_a_tmux_server_that_does_not_answer_ends_the_command(world, tmux):
    tmux.start(cwd=world.home).prompt("host")
    [server] = map(int, tmux.cmd("display-message", "-p", "#{pid}"))
    env = {"TMUX": f"{tmux.socket},{server},0"}
    os.kill(server, signal.SIGSTOP)
    try:
        result = world.run("autoiso", "tmux", env=env, timeout=60)
    finally:
        os.kill(server, signal.SIGCONT)
    assert result.returncode == 125 and "no answer within" in result.stderr
    world.autoiso("tmux", env=env)
