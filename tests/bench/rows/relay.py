"""A download through the relay."""

import http.server
import threading

from bench.measure import Result, row

SIZE = 1 << 30


class Zeros(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", SIZE)
        self.end_headers()
        block = bytes(1 << 20)
        for _ in range(SIZE // len(block)):
            self.wfile.write(block)

    def log_message(self, *_):
        pass


@row("relay", order=50)
def relay(bench):
    """curl of 1 GiB through the relay, beside the same on loopback"""
    machine = bench.new_machine()
    machine.project()
    server = bench.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Zeros))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bench.callback(server.shutdown)

    def speed(*prefix):
        size, taken = machine.run(*prefix, "curl", "-sSf", "-o", "/dev/null", "-w",
                                  "%{size_download} %{time_total}",
                                  f"http://127.0.0.1:{server.server_port}/").stdout.split()
        assert int(size) == SIZE
        return SIZE / float(taken) / 1e6
    rule = f"net.connect.localhost.{server.server_port}=allow"
    ours, theirs = bench.interleave(9, lambda: speed("chock", "exec", "--policy-rule", rule, "--"),
                                    speed)
    yield Result("1 GiB through the relay", ours, "MB/s", "Direct on loopback", theirs,
                 at_least=0.7)
