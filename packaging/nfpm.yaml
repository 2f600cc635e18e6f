# Paths are those of the folder that packaging/dist prepares.
name: rdmascope
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: net
priority: optional
maintainer: The rdmascope authors
license: Apache-2.0
description: |-
  diagnose, monitor and test Linux RDMA
  rdmascope says why an InfiniBand, RoCE or iWARP connection fails, hangs or
  is slow to fail over, and tests whether a kernel or library broke something.
rpm:
  buildhost: localhost
contents:
  - {src: usr/bin/rdmascope, dst: /usr/bin/rdmascope}
  - {src: rdmascope.service, dst: /usr/lib/systemd/system/rdmascope.service}
  - {src: usr/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: usr/share/doc/rdmascope, dst: /usr/share/doc/rdmascope, type: tree}
  - {src: usr/share/rdmascope, dst: /usr/share/rdmascope, type: tree}
  - {src: usr/share/doc/rdmascope/LICENSE, dst: /usr/share/doc/rdmascope/copyright, packager: deb}
  - {src: usr/share/bash-completion/completions/rdmascope, dst: /usr/share/bash-completion/completions/rdmascope}
  - {src: usr/share/fish/vendor_completions.d/rdmascope.fish, dst: /usr/share/fish/vendor_completions.d/rdmascope.fish}
  - {src: usr/share/zsh/site-functions/_rdmascope, dst: /usr/share/zsh/vendor-completions/_rdmascope, packager: deb}
  - {src: usr/share/zsh/site-functions/_rdmascope, dst: /usr/share/zsh/site-functions/_rdmascope, packager: rpm}
overrides:
  deb:
    depends: [libc6]
    recommends: [libibverbs1, librdmacm1, ibverbs-providers]
    suggests: [qemu-system-x86, kmod]
  rpm:
    depends: [glibc]
    recommends: [libibverbs, librdmacm]
    suggests: [qemu-system-x86, kmod]
