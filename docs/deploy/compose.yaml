# Three nodes on one machine, which is for trying failover: they share that machine's fate.
name: busq

x-node: &node
  image: busq:local
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 15s
  ulimits:
    nofile: 65536
  environment:
    BUSQ_PEERS: n1=n1:7421,n2=n2:7421,n3=n3:7421
    BUSQ_ADMIN_TOKEN: ${BUSQ_ADMIN_TOKEN:?make one with openssl rand -hex 32}
    BUSQ_CLUSTER_SECRET: ${BUSQ_CLUSTER_SECRET:?make one with openssl rand -hex 32}

services:
  n1:
    <<: *node
    command: [serve, --id, n1, --advertise-url, "http://127.0.0.1:7420"]
    ports: ["127.0.0.1:7420:7420"]
    volumes: ["n1:/data"]
  n2:
    <<: *node
    command: [serve, --id, n2, --advertise-url, "http://127.0.0.1:7430"]
    ports: ["127.0.0.1:7430:7420"]
    volumes: ["n2:/data"]
  n3:
    <<: *node
    command: [serve, --id, n3, --advertise-url, "http://127.0.0.1:7440"]
    ports: ["127.0.0.1:7440:7420"]
    volumes: ["n3:/data"]

volumes:
  n1:
  n2:
  n3:
