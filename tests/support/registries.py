"""A company's registry on loopback, with one small package for each package manager."""

import base64
import contextlib
import hashlib
import http.server
import io
import json
import tarfile
import zipfile

from support.machine import serving, write_files

PASSWORD = "CANARYpassword"


def archive(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return out.getvalue()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as made:
        for name, text in files.items():
            made.writestr(name, text)
    return out.getvalue()


def packages(address):
    """What is served, by path."""
    tarball = archive({"package/package.json": '{"name": "lib", "version": "1.0.0"}',
                       "package/index.js": "console.log('installed')"})
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()
    crate = archive({"lib-1.0.0/Cargo.toml": '[package]\nname = "lib"\nversion = "1.0.0"\n',
                     "lib-1.0.0/src/lib.rs": ""})
    info = "lib-1.0.dist-info"
    return {
        "/npm/lib": json.dumps({"name": "lib", "dist-tags": {"latest": "1.0.0"}, "versions": {
            "1.0.0": {"name": "lib", "version": "1.0.0", "dist": {
                "tarball": f"http://{address}/npm/lib/-/lib-1.0.0.tgz", "integrity": integrity,
                "shasum": hashlib.sha1(tarball).hexdigest()}}}}),
        "/npm/lib/-/lib-1.0.0.tgz": tarball,
        "/simple/lib/": '<a href="/files/lib-1.0-py3-none-any.whl">lib-1.0-py3-none-any.whl</a>',
        "/files/lib-1.0-py3-none-any.whl": zipped({
            "lib.py": "", f"{info}/METADATA": "Metadata-Version: 2.1\nName: lib\nVersion: 1.0\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": ""}),
        "/cargo/config.json": json.dumps({"dl": f"http://me:{PASSWORD}@{address}/crates"}),
        "/cargo/3/l/lib": json.dumps({"name": "lib", "vers": "1.0.0", "deps": [], "features": {},
                                      "cksum": hashlib.sha256(crate).hexdigest()}),
        "/crates/lib/1.0.0/download": crate,
        "/go/example.test/lib/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        "/go/example.test/lib/@v/v1.0.0.mod": "module example.test/lib\n",
        "/go/example.test/lib/@v/v1.0.0.zip": zipped({
            "example.test/lib@v1.0.0/go.mod": "module example.test/lib\n"}),
        "/maven/example/lib/1/lib-1.pom": (
            "<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>lib"
            "</artifactId><version>1</version><packaging>pom</packaging></project>"),
    }


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        body = self.server.packages.get(self.path.partition("?")[0])
        if body is None:
            return super().send_head()
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(200)
        for name, value in {"Content-Length": len(body), "Cache-Control": "max-age=600",
                            "ETag": '"1"', "Vary": "Authorization",
                            "Set-Cookie": f"session={PASSWORD}",
                            "Content-Type": "text/html" if b"<a " in body else "application/json",
                            }.items():
            self.send_header(name, value)
        self.end_headers()
        return io.BytesIO(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve(directory):
    """Gives the address. Whatever is no package is served from `directory`."""
    write_files(directory, {"README": ""})
    with serving(lambda *arguments: Handler(*arguments, directory=directory)) as server:
        address = f"127.0.0.1:{server.server_port}"
        server.packages = packages(address)
        yield address
