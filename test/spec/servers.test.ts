import { describe, expect, it } from "vitest";
import { KEY, parse, problems, write } from "./helpers";

const ssh = { host: "192.0.2.7", password: "pw" };

describe("servers", () => {
  it("that exist keep a region and a plan as they were written, and get no default for either", () => {
    const [server] = parse({ servers: [{ ssh, plan: "Standard_B2s" }] }).servers;
    expect([server!.plan, server!.region]).toEqual(["Standard_B2s", undefined]);
  });

  it("are sorted by role and label, and get their cloud's and role's defaults", () => {
    const servers = [{ role: "app", label: "b" }, { role: "app", label: "a", cloud: "hetzner" }, { role: "vpn" }];
    expect(parse({ servers }).servers).toMatchObject([
      { label: "vpn", cloudInit: { firewall: "internal" } },
      { label: "a", region: "fsn1", plan: "cx23", image: "debian-13", cloudInit: { firewall: "web" } },
      { label: "b", region: "us-east" },
    ]);
    expect(parse({ servers: servers.toReversed() })).toEqual(parse({ servers }));
  });

  it("have no cloud when they exist already", () => {
    expect(parse({ servers: [{ ssh, providerId: 123 }] }).servers).toStrictEqual([
      {
        role: "all-in-one",
        label: "all-in-one",
        ssh: { ...ssh, port: 22, user: "root", upgrade: false },
        providerId: "123",
        openPorts: [],
        cloudInit: { firewall: "web" },
      },
    ]);
  });

  it("may share a host on different ports", () => {
    expect(problems({ servers: [{ ssh }, { role: "app", ssh: { ...ssh, port: 2201 } }] })).toEqual([]);
  });

  it("have their open ports put in order", () => {
    const openPorts = ["53/UDP", "3001:3005", 1337, "3000-3002/tcp", " 3006 ", "1337"];
    expect(parse({ servers: [{ openPorts }] }).servers[0]!.openPorts).toEqual(["1337/tcp", "3000-3006/tcp", "53/udp"]);
    expect(parse({ servers: [{ openPorts: 1337 }] }).servers[0]!.openPorts).toEqual(["1337/tcp"]);
  });

  it("read an overlay as cloud-init would, with its keys untouched", () => {
    write("overlay.yaml", "#cloud-config\nntp: {enabled: yes}\nwrite_files:\n- {path: /a, permissions: 0644}\n");
    expect(parse({ servers: [{ cloudInit: { overlay: "overlay.yaml" } }] }).servers[0]!.cloudInit.overlay).toEqual({
      ntp: { enabled: true },
      write_files: [{ path: "/a", permissions: "0644" }],
    });
  });

  const loop: Record<string, unknown> = {};
  loop.self = loop;

  it.each([
    [/^servers: is empty/, []],
    [/^servers: must be a list/, { role: "app" }],
    [/^servers: has 51 items/, Array(51).fill({})],
    [/^servers\[0\]: is empty/, [null]],
    [/^servers\[0\].role: must be one of/, [{ role: "db" }]],
    [/^servers\[0\].label: must be a DNS label/, [{ label: "web_1" }]],
    [/^servers\[1\].label: "app" is also the label of servers\[0\]/, [{ role: "app" }, { role: "app" }]],
    [/^servers\[1\].label: "registry" is the DNS name/, [{}, { role: "app", label: "registry" }]],
    [/^servers\[0\].plan: /, [{ plan: "4 GB" }]],
    [/^servers\[0\].image: /, [{ image: "../debian" }]],
    [/^servers\[0\].providerId: is reported/, [{ providerId: "1" }]],
    [/^servers\[0\].cloud: .*ssh names one that exists/, [{ ssh, cloud: "linode" }]],
    [/^servers\[0\].cloudInit.overlay: .*ssh names one that exists/, [{ ssh, cloudInit: { overlay: {} } }]],
    [/overlay: .*missing.yaml: there is no such file/, [{ cloudInit: { overlay: "missing.yaml" } }]],
    [/overlay: .*not plain data/, [{ cloudInit: { overlay: { at: new Date(0) } } }]],
    [/overlay: .*holds itself/, [{ cloudInit: { overlay: loop } }]],
    [/^servers\[0\].ssh: needs a way to log in/, [{ ssh: { host: "box" } }]],
    [/^servers\[0\].ssh: must be a mapping/, [{ ssh: "root@box" }]],
    [/^servers\[0\].ssh.host: is required/, [{ ssh: { password: "pw" } }]],
    [/ssh.host: must be an IP address/, [{ ssh: { ...ssh, host: "-oProxyCommand" } }]],
    [/ssh.host: must be an IP address/, [{ ssh: { ...ssh, host: "192.0.2.300" } }]],
    [/ssh.publicAddress: must be an IP address/, [{ ssh: { ...ssh, publicAddress: "box" } }]],
    [/^servers\[0\].region: must be one line/, [{ ssh, region: "a\nb" }]],
    [
      /^servers\[1\].ssh.jump.host: is servers\[0\], whose sshd would move/,
      [
        { ssh: { ...ssh, port: 2200 } },
        { role: "app", ssh: { host: "10.0.0.2", agentKey: KEY, jump: { host: ssh.host, port: 2200 } } },
      ],
    ],
    [/ssh.user: /, [{ ssh: { ...ssh, user: "a;b" } }]],
    [
      /^servers\[1\].ssh.host: is the same host and port/,
      [{ ssh: { ...ssh, host: "2001:db8::1" } }, { role: "app", ssh: { ...ssh, host: "[2001:DB8:0::1]" } }],
    ],
    [/openPorts\[0\]: the range runs backwards/, [{ openPorts: ["90-81"] }]],
    [/openPorts\[1\]: ports run from 1/, [{ openPorts: [1, 65536] }]],
    [/openPorts: has 41 separate/, [{ openPorts: Array.from({ length: 41 }, (_, n) => 3000 + 2 * n) }]],
  ])("are refused with %s", (problem, servers) => {
    expect(problems({ servers })).toEqual([expect.stringMatching(problem)]);
  });
});
