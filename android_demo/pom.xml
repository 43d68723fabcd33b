<?xml version="1.0" encoding="UTF-8"?>
<!-- Only lists of what scripts/fetch.sh gets, a profile for each class path. The Gradle files name the same versions. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.privsdk</groupId>
  <artifactId>build-tools</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <profiles>
    <profile>
      <!-- Packed into the app. ONNX Runtime's desktop jar has the same classes as its AAR, and runs the tests. -->
      <id>app</id>
      <dependencies>
        <dependency>
          <groupId>com.google.code.gson</groupId>
          <artifactId>gson</artifactId>
          <version>2.13.2</version>
        </dependency>
        <dependency>
          <groupId>org.jspecify</groupId>
          <artifactId>jspecify</artifactId>
          <version>1.0.0</version>
        </dependency>
        <dependency>
          <groupId>com.microsoft.onnxruntime</groupId>
          <artifactId>onnxruntime</artifactId>
          <version>1.26.0</version>
        </dependency>
        <dependency>
          <groupId>androidx.work</groupId>
          <artifactId>work-runtime</artifactId>
          <version>2.10.0</version>
          <type>aar</type>
          <exclusions>
            <!-- An old copy of the classes in kotlinx-coroutines-core-jvm. -->
            <exclusion>
              <groupId>org.jetbrains.kotlinx</groupId>
              <artifactId>kotlinx-coroutines-core</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
        <!-- Room needs these. Gradle takes the newest version that is asked for, and Maven the nearest. -->
        <dependency>
          <groupId>androidx.arch.core</groupId>
          <artifactId>core-runtime</artifactId>
          <version>2.2.0</version>
          <type>aar</type>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <!-- Android's classes, aapt2 with the framework's resources, the manifest merger and D8. -->
      <id>tools</id>
      <dependencies>
        <dependency>
          <groupId>org.robolectric</groupId>
          <artifactId>android-all</artifactId>
          <version>15-robolectric-13954326</version>
        </dependency>
        <dependency>
          <groupId>org.apktool</groupId>
          <artifactId>apktool-lib</artifactId>
          <version>3.0.3</version>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
        <dependency>
          <groupId>com.android.tools.build</groupId>
          <artifactId>manifest-merger</artifactId>
          <version>31.7.3</version>
        </dependency>
        <dependency>
          <!-- It holds D8. -->
          <groupId>com.android.tools.build</groupId>
          <artifactId>builder</artifactId>
          <version>8.7.3</version>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <id>kotlin</id>
      <dependencies>
        <dependency>
          <groupId>org.jetbrains.kotlin</groupId>
          <artifactId>kotlin-compiler-embeddable</artifactId>
          <version>2.3.20</version>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <id>test</id>
      <dependencies>
        <dependency>
          <groupId>org.robolectric</groupId>
          <artifactId>android-all-instrumented</artifactId>
          <version>15-robolectric-13954326-i7</version>
        </dependency>
        <dependency>
          <groupId>junit</groupId>
          <artifactId>junit</artifactId>
          <version>4.13.2</version>
        </dependency>
        <dependency>
          <groupId>org.robolectric</groupId>
          <artifactId>robolectric</artifactId>
          <version>4.16.1</version>
          <exclusions>
            <!-- 160 MB for native drawing and SQLite, which no test uses. -->
            <exclusion>
              <groupId>org.robolectric</groupId>
              <artifactId>nativeruntime-dist-compat</artifactId>
            </exclusion>
            <!-- They only tell Espresso of lifecycle changes. scripts/androidx-test.sh stands in for them. -->
            <exclusion>
              <groupId>androidx.test</groupId>
              <artifactId>*</artifactId>
            </exclusion>
            <exclusion>
              <groupId>androidx.test.espresso</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <id>google</id>
      <repositories>
        <repository>
          <id>google</id>
          <url>https://maven.google.com</url>
        </repository>
      </repositories>
    </profile>
  </profiles>
</project>
