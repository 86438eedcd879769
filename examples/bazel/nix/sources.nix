{ fetchurl }:
{
  xla = fetchurl {
    url = "https://github.com/openxla/xla/archive/0000000000000000000000000000000000000000.tar.gz";
    hash = "";
  };
  pjrt-cpu = fetchurl {
    url = "https://github.com/zml/pjrt-artifacts/releases/download/v0.0.0/pjrt-cpu_linux-amd64.tar.gz";
    hash = "";
  };
}
