# Seatrial's image for Docker. It holds the locked environment only: the code is mounted when a job runs.
ARG BASE

# The site's CA bundle and pip settings stay behind in this stage.
FROM ${BASE} AS build
COPY . /mnt
RUN sh /mnt/install.sh /opt/seatrial && sh /mnt/openmp.sh /opt/openmp

FROM ${BASE}
COPY --from=build /opt/seatrial /opt/seatrial
COPY --from=build /opt/openmp /
ENV PATH=/opt/seatrial/bin:/usr/local/bin:/usr/bin:/bin
