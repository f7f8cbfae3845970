<!-- .ci/sites names the version, and copies the library with what it depends on. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>qey</groupId>
  <artifactId>judge</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>com.webauthn4j</groupId>
      <artifactId>webauthn4j-core</artifactId>
      <version>${webauthn4j}</version>
    </dependency>
  </dependencies>
</project>
